//! A statement that writes, as a node that is not the writer passes it on. The user goes with it.

use std::net::IpAddr;

use arrow::array::{Array, ArrayRef, AsArray, BooleanArray};
use arrow::buffer::BooleanBuffer;
use grainlog_types::{Block, ColumnType, Field, Result};
use serde::{Deserialize, Serialize};

use crate::block_encoding::{decode, encode};
use crate::cluster::{decode_message, encode_message};
use crate::write::AuditRow;
use crate::{Link, User, Written};

#[derive(Serialize, Deserialize)]
pub(crate) enum Request {
    Start {
        user: User,
        query: ForwardedQuery,
    },
    /// For an INSERT. The block has a column for each field, and then one for each position in `omitted`.
    Rows {
        fields: Vec<(String, ColumnType)>,
        omitted: Vec<usize>,
        block: bytes::Bytes,
        stays_whole: bool,
    },
    Finish,
    /// Logins and refusals that the other node has seen.
    Audit(Vec<AuditRow>),
}

/// With all that its session had set.
#[derive(Serialize, Deserialize)]
pub(crate) struct ForwardedQuery {
    pub sql: String,
    pub client: Option<IpAddr>,
    pub id: String,
    pub database: String,
    pub settings: Vec<(String, String)>,
    pub parameters: Vec<(String, String)>,
}

/// The columns, the values, and the rows that leave each of some columns out.
pub(crate) type SparseBlock = (Vec<Field>, Block, Vec<(usize, BooleanBuffer)>);

impl Request {
    /// Gives what has been stored so far.
    pub(crate) fn send(&self, link: &mut dyn Link) -> Result<Written> {
        decode_message(&link.ask(encode_message(self)?)?)
    }

    pub(crate) fn of_rows(
        fields: &[Field],
        mut block: Block,
        omitted: &[(usize, BooleanBuffer)],
        stays_whole: bool,
    ) -> Result<Self> {
        let masks = omitted.iter().map(|(_, rows)| std::sync::Arc::new(BooleanArray::from(rows.clone())) as ArrayRef);
        block.columns.extend(masks);
        Ok(Self::Rows {
            fields: fields.iter().map(|field| (field.name.clone(), field.ty.clone())).collect(),
            omitted: omitted.iter().map(|(position, _)| *position).collect(),
            block: encode(&block)?.into(),
            stays_whole,
        })
    }
}

/// The reverse of [`Request::of_rows`].
pub(crate) fn read_rows(fields: Vec<(String, ColumnType)>, omitted: Vec<usize>, block: Vec<u8>) -> Result<SparseBlock> {
    let mut block = decode(block)?;
    let masks = block.columns.split_off(fields.len().min(block.columns.len()));
    let masks = masks
        .iter()
        .filter_map(|mask| Some(mask.as_boolean_opt().filter(|it| it.len() == block.rows)?.values().clone()));
    let omitted = omitted.into_iter().zip(masks).collect();
    Ok((fields.into_iter().map(|(name, ty)| Field { name, ty }).collect(), block, omitted))
}
