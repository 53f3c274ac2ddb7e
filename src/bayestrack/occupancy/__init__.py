r"""How many people are in a room, from its CO2.

People breathe CO2 out and ventilation carries it away:

.. math:: \frac{dC}{dt} = g\,n - (a + b\,d)\,(C - C_\text{out})

for :math:`n` people and a damper at :math:`d`. `OccupancyEstimator` learns a room from head
counts, and `MassBalanceEstimator` needs only its volume and airflow. The CO2 filters, the forest
and the extreme learning machines are those of Chitu et al., "Assessment of Occupancy Estimators
for Smart Buildings".
"""

import lazy_loader

# The public names are in __init__.pyi. Each brings in its own dependencies on first use.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
