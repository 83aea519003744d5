//! Folds the graphs of one process: their captured ranges, and the nodes that kernels are replays of.

use anyhow::Result;
use foldhash::HashMap;
use rtl_journal::record;
use rtl_store::{CapturedRange, Graph, GraphNode, Id, Writer};

/// By the journal's numbers.
#[derive(Default)]
pub(crate) struct Graphs {
    graphs: HashMap<u32, Id>,
    ranges: HashMap<u32, Id>,
}

impl Graphs {
    pub fn add_range(
        &mut self,
        process_id: Id,
        range: record::CapturedRange,
        name: &str,
        writer: &mut Writer,
    ) -> Result<()> {
        let (graph_id, name_id) = (self.graph(process_id, range.graph, writer)?, writer.text(name)?);
        let (parent_id, edition) = (self.ranges.get(&range.parent).copied(), range.edition);
        let id = writer.add(|id| CapturedRange { id, graph_id, name_id, parent_id, edition })?;
        self.ranges.insert(range.id, id);
        Ok(())
    }

    pub fn node(&mut self, process_id: Id, kernel: &record::Replayed, writer: &mut Writer) -> Result<Id> {
        let graph_id = self.graph(process_id, kernel.graph, writer)?;
        let captured_range_id = self.ranges.get(&kernel.range).copied();
        writer.intern(GraphNode { id: 0, graph_id, position: Some(kernel.position), captured_range_id })
    }

    fn graph(&mut self, process_id: Id, number: u32, writer: &mut Writer) -> Result<Id> {
        if let Some(&id) = self.graphs.get(&number) {
            return Ok(id);
        }
        let id = writer.add(|id| Graph { id, process_id })?;
        self.graphs.insert(number, id);
        Ok(id)
    }
}
