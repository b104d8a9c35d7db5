"""Loopback stand-ins for the outside services, which the real SDKs talk to."""
