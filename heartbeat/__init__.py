"""The outside world: settings, SAP, the model, channels and the faces that people use."""

VERSION = "0.2.0"
