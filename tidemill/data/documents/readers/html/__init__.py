"""The HTML reader: the article that a browser shows, without the site around it. No script is run."""
