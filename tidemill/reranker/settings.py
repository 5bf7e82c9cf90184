from tidemill.settings import Section


class RerankerSettings(Section):
    pass
