"""The attention network of Zhang et al. 2022, which weighs the plays when the policy is `ndb`."""
