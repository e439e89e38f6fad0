"""The reference methods, which plug into usbench as anybody's would."""
