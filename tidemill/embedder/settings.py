from tidemill.settings import Section


class EmbedderSettings(Section):
    pass
