"""`tidemill serve`: the HTTP API and the page, on whatever the project has released."""
