"""sapcontrol: the start service of each instance, over SOAP."""
