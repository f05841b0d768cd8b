"""What the detector, the classifier, the regressor and the transducer have in common."""
