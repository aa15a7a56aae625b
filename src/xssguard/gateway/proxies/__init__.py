"""How proxies ask the decision service, and the recipes that make them ask."""
