"""Talking to SAP, over ADT or RFC, behind one port."""
