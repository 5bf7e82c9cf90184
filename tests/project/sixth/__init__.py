"""A sixth product, for the test that adds one: a glossary of the corpus's commonest words."""
