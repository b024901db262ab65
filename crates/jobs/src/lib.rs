//! Takes a job from funding through grading to a settled receipt.
