//! gRPC over the cluster's own connections, so that it has their TLS and their proof.

use std::collections::HashMap;
use std::io;
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll};

use datafusion::common::{Result, exec_datafusion_err};
use datafusion_distributed::grpc::{BoxCloneSyncChannel, create_worker_client};
use datafusion_distributed::{ChannelResolver, WorkerChannel};
use hyper_util::rt::TokioIo;
use parking_lot::Mutex;
use tokio::io::{AsyncRead, AsyncWrite, ReadBuf};
use tonic::transport::server::Connected;
use tonic::transport::{Channel, Endpoint, Uri};
use url::Url;

use super::PING_PERIOD;
use crate::wire::{Connection, Topic, Wire};

/// All queries share one connection to each node. A stream that is not being read takes up to its own window of this, so
/// it must be large enough for others to go on.
const CONNECTION_WINDOW: u32 = 1 << 30;

#[derive(Clone)]
pub(super) struct Channels {
    wire: Arc<Wire>,
    /// Each connects again by itself.
    open: Arc<Mutex<HashMap<Url, Channel>>>,
}

impl Channels {
    pub(super) fn new(wire: Arc<Wire>) -> Self {
        Self { wire, open: Arc::default() }
    }

    fn connect(&self, url: &Url) -> Result<Channel> {
        let endpoint = Endpoint::from_shared(url.to_string()).map_err(|error| exec_datafusion_err!("{error}"))?;
        let endpoint = endpoint.http2_keep_alive_interval(PING_PERIOD).keep_alive_timeout(PING_PERIOD);
        let (wire, address) =
            (self.wire.clone(), format!("{}:{}", url.host_str().unwrap_or_default(), url.port().unwrap_or(80)));
        let call = tower::service_fn(move |_: Uri| {
            let (wire, address) = (wire.clone(), address.clone());
            async move { wire.call(&address, Topic::Shares).await.map(TokioIo::new) }
        });
        Ok(endpoint.initial_connection_window_size(CONNECTION_WINDOW).connect_with_connector_lazy(call))
    }
}

#[async_trait::async_trait]
impl ChannelResolver for Channels {
    async fn get_worker_client_for_url(&self, url: &Url) -> Result<Box<dyn WorkerChannel>> {
        let mut open = self.open.lock();
        let channel = open.get(url).cloned().map_or_else(|| self.connect(url), Ok)?;
        open.insert(url.clone(), channel.clone());
        Ok(create_worker_client(BoxCloneSyncChannel::new(channel)))
    }
}

/// A connection as tonic's server takes it.
pub(super) struct Incoming(pub(super) Connection);

impl Connected for Incoming {
    type ConnectInfo = ();

    fn connect_info(&self) {}
}

impl AsyncRead for Incoming {
    fn poll_read(
        mut self: Pin<&mut Self>,
        context: &mut Context<'_>,
        buffer: &mut ReadBuf<'_>,
    ) -> Poll<io::Result<()>> {
        Pin::new(&mut self.0).poll_read(context, buffer)
    }
}

impl AsyncWrite for Incoming {
    fn poll_write(mut self: Pin<&mut Self>, context: &mut Context<'_>, bytes: &[u8]) -> Poll<io::Result<usize>> {
        Pin::new(&mut self.0).poll_write(context, bytes)
    }

    fn poll_flush(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.0).poll_flush(context)
    }

    fn poll_shutdown(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.0).poll_shutdown(context)
    }
}
