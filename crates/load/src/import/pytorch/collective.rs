//! Describes PyTorch's record of a collective as the RCCL call that it makes.

use super::event::Args;

/// The function, and its arguments as we record them. None for what moves no data, such as `wait`.
pub fn describe(args: &Args) -> Option<(&'static str, String)> {
    let name = args.collective.unquoted().replace('_', "");
    let (sent, received) = (args.elements_in.integer()?, args.elements_out.integer()?);
    let ranks = args.group_size.integer().filter(|&ranks| ranks > 0);
    // A name may go on, as in `_allgather_base`.
    let functions = [
        ("allreduce", "ncclAllReduce", sent),
        ("allgather", "ncclAllGather", sent),
        ("reducescatter", "ncclReduceScatter", received),
        ("alltoall", "ncclAllToAll", sent / ranks.unwrap_or(1)),
        ("broadcast", "ncclBroadcast", sent),
        ("reduce", "ncclReduce", sent),
        ("gather", "ncclGather", sent),
        ("scatter", "ncclScatter", received),
        ("send", "ncclSend", sent),
        ("recv", "ncclRecv", received),
    ];
    let (_, function, count) = functions.into_iter().find(|(start, ..)| name.starts_with(start))?;
    let data_type = match args.dtype.unquoted() {
        "Float" => "float32",
        "Double" => "float64",
        "Half" => "float16",
        "BFloat16" => "bfloat16",
        "Long" => "int64",
        "Int" => "int32",
        "Char" => "int8",
        "Byte" | "Bool" => "uint8",
        "Float8_e4m3fn" | "Float8_e4m3fnuz" => "float8e4m3",
        "Float8_e5m2" | "Float8_e5m2fnuz" => "float8e5m2",
        other => other,
    };
    let ranks = ranks.map_or(String::new(), |ranks| format!(", ranks={ranks}"));
    Some((function, format!("count={count}, type={data_type}{ranks}")))
}
