//! One Parquet file, filled from the rows of a query, a row group at a time.

use std::cmp::Ordering;
use std::fs::File;
use std::sync::Arc;

use anyhow::Result;
use foldhash::HashMap;
use parquet::basic::{Compression, LogicalType, Repetition, Type as Physical};
use parquet::data_type::{ByteArray, ByteArrayType, DoubleType, Int64Type};
use parquet::file::properties::WriterProperties;
use parquet::file::writer::SerializedFileWriter;
use parquet::schema::types::Type;
use rusqlite::Row;
use rusqlite::types::ValueRef;

const GROUP_ROWS: usize = 1 << 16;
const GROUP_TEXT_BYTES: usize = 16 << 20;

/// The column that we add to every view. Ids are unique only within one value of it.
const PROCESS_COLUMN: &str = "process";

pub struct Column {
    pub name: String,
    /// Its type in SQL. That of a computed column is empty, and those all hold integers.
    pub declared: String,
}

pub struct Part {
    writer: SerializedFileWriter<File>,
    process: String,
    view_columns: usize,
    /// The view's columns, then [`PROCESS_COLUMN`], and then perhaps a rank that is always NULL.
    buffers: Vec<Buffer>,
    /// The row group's texts, so that a repeated one is held once.
    texts: HashMap<Box<[u8]>, ByteArray>,
    text_bytes: usize,
}

struct Buffer {
    /// For each row, 1 if it has a value and 0 for NULL.
    levels: Vec<i16>,
    values: Values,
}

enum Values {
    Integers(Vec<i64>),
    Reals(Vec<f64>),
    Texts(Vec<ByteArray>),
}

impl Part {
    pub fn new(file: File, columns: &[Column], process: &str, holds_rank: bool) -> Result<Self> {
        let (mut fields, mut buffers) = (Vec::new(), Vec::new());
        let added = [(PROCESS_COLUMN, "TEXT")].into_iter().chain(holds_rank.then_some(("rank", "INTEGER")));
        for (name, declared) in columns.iter().map(|it| (&*it.name, &*it.declared)).chain(added) {
            let (physical, logical, values) = match declared {
                "TEXT" => (Physical::BYTE_ARRAY, Some(LogicalType::String), Values::Texts(Vec::new())),
                "NUMERIC" => (Physical::DOUBLE, None, Values::Reals(Vec::new())),
                _ => (Physical::INT64, None, Values::Integers(Vec::new())),
            };
            let field = Type::primitive_type_builder(name, physical).with_logical_type(logical);
            fields.push(Arc::new(field.with_repetition(Repetition::OPTIONAL).build()?));
            buffers.push(Buffer { levels: Vec::new(), values });
        }
        let schema = Type::group_type_builder("schema").with_fields(fields).build()?;
        let properties = WriterProperties::builder().set_compression(Compression::SNAPPY).build();
        let writer = SerializedFileWriter::new(file, Arc::new(schema), Arc::new(properties))?;
        Ok(Self {
            writer,
            process: process.to_owned(),
            view_columns: columns.len(),
            buffers,
            texts: HashMap::default(),
            text_bytes: 0,
        })
    }

    pub fn push(&mut self, row: &Row) -> Result<()> {
        for (index, Buffer { levels, values }) in self.buffers.iter_mut().enumerate() {
            let value = match index.cmp(&self.view_columns) {
                Ordering::Less => row.get_ref(index)?,
                Ordering::Equal => ValueRef::from(&*self.process),
                Ordering::Greater => ValueRef::Null,
            };
            levels.push(i16::from(value != ValueRef::Null));
            match values {
                _ if value == ValueRef::Null => {}
                Values::Integers(integers) => integers.push(value.as_i64()?),
                Values::Reals(reals) => reals.push(row.get(index)?),
                Values::Texts(texts) => {
                    let bytes = value.as_bytes()?;
                    if let Some(text) = self.texts.get(bytes) {
                        texts.push(text.clone());
                        continue;
                    }
                    let text = ByteArray::from(value.as_str()?);
                    self.text_bytes += 2 * bytes.len();
                    self.texts.insert(bytes.into(), text.clone());
                    texts.push(text);
                }
            }
        }
        let is_full = self.buffers[0].levels.len() == GROUP_ROWS || self.text_bytes > GROUP_TEXT_BYTES;
        if is_full { self.write_group() } else { Ok(()) }
    }

    pub fn finish(mut self) -> Result<()> {
        if !self.buffers[0].levels.is_empty() {
            self.write_group()?;
        }
        self.writer.close()?;
        Ok(())
    }

    fn write_group(&mut self) -> Result<()> {
        let mut group = self.writer.next_row_group()?;
        for Buffer { levels, values } in &mut self.buffers {
            let mut column = group.next_column()?.expect("the schema has a column for each buffer");
            match values {
                Values::Integers(integers) => {
                    column.typed::<Int64Type>().write_batch(integers, Some(levels), None)?;
                    integers.clear();
                }
                Values::Reals(reals) => {
                    column.typed::<DoubleType>().write_batch(reals, Some(levels), None)?;
                    reals.clear();
                }
                Values::Texts(texts) => {
                    column.typed::<ByteArrayType>().write_batch(texts, Some(levels), None)?;
                    texts.clear();
                }
            }
            levels.clear();
            column.close()?;
        }
        group.close()?;
        self.texts.clear();
        self.text_bytes = 0;
        Ok(())
    }
}
