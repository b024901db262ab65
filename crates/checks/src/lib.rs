//! Decides by arithmetic whether a result meets a criterion.
