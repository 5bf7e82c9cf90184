"""The Word reader: the text as it shows with all tracked changes accepted, and with its lists numbered."""
