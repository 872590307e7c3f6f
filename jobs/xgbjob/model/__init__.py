"""A published model: loading, scoring and exports. It needs neither Spark nor the training code."""
