"""Mode shapes on all nodes, from elastic priors that a GraphSAGE network weighs."""
