"""`sdulearn register`: choose a model without labels, and put it in MLflow's registry."""
