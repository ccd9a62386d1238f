"""The side that reads spans back, whoever wrote them."""
