from tidemill.settings import Section


class ClassifierSettings(Section):
    pass
