"""Beamformed RF and IQ, as scanners and researchers save them."""
