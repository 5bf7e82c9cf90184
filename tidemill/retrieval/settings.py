from tidemill.settings import Section


class CalibrationSettings(Section):
    pass


class BenchmarkSettings(Section):
    pass
