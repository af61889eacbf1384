"""This package holds the backbones, the debiasing methods and the one loop that trains them."""
