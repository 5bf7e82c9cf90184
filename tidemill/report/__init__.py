"""The report, which is one HTML page for whoever decides whether to ship. It builds nothing."""
