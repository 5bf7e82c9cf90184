from tidemill.settings import Section


class TokenizerSettings(Section):
    pass
