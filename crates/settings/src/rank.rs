//! Which rank of a parallel job this process is.

use crate::Lookup;

/// Innermost launcher first: under Slurm, the workers of one torchrun share a `SLURM_PROCID`.
pub(crate) const RANK_VARIABLES: [&str; 10] = [
    "RANK",
    "OMPI_COMM_WORLD_RANK",
    "MV2_COMM_WORLD_RANK",
    "PMI_RANK",
    "MPI_RANK",
    "PMIX_RANK",
    "PALS_RANKID",
    "ALPS_APP_PE",
    "FLUX_TASK_RANK",
    "SLURM_PROCID",
];

pub fn rank(lookup: Lookup) -> Option<u32> {
    let number = |variable| lookup(variable)?.to_str()?.trim().parse::<u32>().ok();
    let (variable, rank) =
        RANK_VARIABLES.into_iter().find_map(|variable| Some((variable, number(variable)?)))?;
    // sbatch calls its script task 0, though it is no rank of anything. Only srun starts a step.
    let is_batch_script = (variable, rank) == ("SLURM_PROCID", 0)
        && lookup("ENVIRONMENT").is_some_and(|value| value == "BATCH")
        && lookup("SLURM_STEP_ID").is_none();
    (!is_batch_script).then_some(rank)
}
