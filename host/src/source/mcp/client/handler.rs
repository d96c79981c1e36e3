//! The client's side of the protocol: what it says of itself, and what it does with a server's own
//! requests and notifications. rmcp answers pings, and refuses sampling and elicitation.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use rmcp::model::{
    ClientCapabilities, ClientConfig, ErrorCode, Implementation, ProtocolVersion,
    SubscriptionFilter,
};
use rmcp::service::{NotificationContext, RequestContext};
use rmcp::{ClientHandler, ErrorData, Peer, RoleClient};

use super::http::OpenSession;

pub(super) struct Handler {
    /// Whether the server has said that its tools changed, since they were last asked for.
    pub announced_change: Arc<AtomicBool>,
    /// rmcp drops the handler once it has ended the session.
    _session: Option<OpenSession>,
}

impl Handler {
    pub fn new(session: Option<OpenSession>) -> Self {
        Self {
            announced_change: Arc::default(),
            _session: session,
        }
    }

    /// Asks to be told when the tools change, if the server's revision tells only those who ask.
    ///
    /// A failure is passed over, since the tools are listed again before a call in any case.
    pub async fn listen_for_changes(&self, server: &Peer<RoleClient>) {
        let Some(info) = server.peer_info() else {
            return;
        };
        let mut wanted = SubscriptionFilter::new();
        wanted.tools_list_changed = Some(true);
        let is_offered = wanted.supported_by(&info.capabilities) == wanted;
        if info.protocol_version.has_initialize() || !is_offered {
            return;
        }
        let Ok(mut subscription) = server.listen(wanted).await else {
            return;
        };
        let announced_change = self.announced_change.clone();
        // The subscription ends with the connection.
        tokio::spawn(async move {
            while let Ok(Some(_)) = subscription.next().await {
                announced_change.store(true, Ordering::Relaxed);
            }
        });
    }
}

impl ClientHandler for Handler {
    fn get_info(&self) -> ClientConfig {
        let toolcell = Implementation::new("toolcell", env!("CARGO_PKG_VERSION"));
        ClientConfig::new(ClientCapabilities::default(), toolcell)
            .with_protocol_version(ProtocolVersion::LATEST_WITH_INITIALIZE)
    }

    /// rmcp would give an empty list, which tells a server that it may use no folder at all.
    #[expect(deprecated, reason = "servers of the older revisions still ask")]
    async fn list_roots(
        &self,
        _: RequestContext<RoleClient>,
    ) -> Result<rmcp::model::ListRootsResult, ErrorData> {
        Err(ErrorData::new(
            ErrorCode::METHOD_NOT_FOUND,
            "roots/list",
            None,
        ))
    }

    async fn on_tool_list_changed(&self, _: NotificationContext<RoleClient>) {
        self.announced_change.store(true, Ordering::Relaxed);
    }
}
