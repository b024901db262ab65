//! The gate before any money moves.

use holdback_grader::{Fault, Grader, Problem, Progress};

use crate::fault;

/// A task that has been judged fit to fund. A verifier proposes terms for no other.
pub struct FitTask {
    grader: Grader,
    warnings: Vec<Problem>,
}

impl FitTask {
    /// Runs the task's tests `repeats` more times. If it is unfit, the error is its first problem.
    pub fn judge(grader: Grader, repeats: usize, progress: Progress<'_>) -> Result<Self, Fault> {
        let fitness = grader.fitness(repeats, progress)?;
        match fitness.problems.into_iter().next() {
            None => Ok(Self { grader, warnings: fitness.warnings }),
            Some(Problem { code, message, mend }) => {
                Err(fault(code, format!("The task is not fit to fund, so no money moved. {message}"), mend))
            }
        }
    }

    pub fn grader(&self) -> &Grader {
        &self.grader
    }

    pub fn warnings(&self) -> &[Problem] {
        &self.warnings
    }
}
