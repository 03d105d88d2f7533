"""A simulated SAP system, reached over real sockets. It knows nothing of our own clients."""

from heartbeat.simulator.simulator import Simulator

__all__ = ["Simulator"]
