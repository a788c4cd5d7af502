"""The learners and the Super Learner that combines them."""
