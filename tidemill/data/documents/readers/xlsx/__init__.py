"""The Excel reader: the visible cells as they are displayed, divided into tables and the text around them."""
