//! The ports at which devices answer HTTP. Each is for one caller, so that the run knows who made a request.

use std::io;
use std::sync::Arc;
use std::sync::atomic::Ordering;

use bytes::Bytes;
use http_body_util::{BodyExt, Full, LengthLimitError, Limited};
use hyper::body::Incoming;
use hyper::server::conn::http1;
use hyper::{Request, Response, header};
use hyper_util::rt::TokioIo;
use smol_str::SmolStr;
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::oneshot;

use super::{Gateway, Notice, SWEEP, Shared, cannot_start};
use crate::device::HttpResponse;
use crate::engine::{Caller, Input};
use crate::lang::{HttpRequest, Result};
use crate::live::Listener;
use crate::mqtt::{ClientId, ClientInfo, ConnectionId, Publication};

/// The most bytes in a request's line and headers.
const LARGEST_HEAD: usize = 64 << 10;

/// Where the answer to a request goes. Dropping it closes the connection.
pub(super) type Responder = oneshot::Sender<HttpResponse>;

impl Gateway {
    /// Accepts the requests that `client` makes of `device`.
    pub(crate) fn listen_for_http(&mut self, listener: Listener, client: ClientId, device: &ClientInfo) -> Result<()> {
        let _context = self.runtime.enter();
        let listener = TcpListener::from_std(listener.socket).map_err(cannot_start)?;
        let (shared, name, device) = (self.shared.clone(), device.name.clone(), device.id);
        self.shared.spawn(async move {
            loop {
                let Ok((socket, _)) = listener.accept().await else {
                    // Out of file descriptors, most likely, until some client leaves.
                    tokio::time::sleep(SWEEP).await;
                    continue;
                };
                let connection = ConnectionId(shared.serial.fetch_add(1, Ordering::Relaxed));
                shared.spawn(serve(socket, Caller { client, device, connection }, name.clone(), shared.clone()));
            }
        });
        Ok(())
    }

    pub(super) fn take_request(&mut self, caller: Caller, request: Publication, responder: Responder) {
        self.payload_bytes += request.payload.bytes().len();
        self.inputs.push(Input::Request(caller, Box::new(request)));
        if responder.is_closed() {
            self.inputs.push(Input::HungUp(caller));
        } else {
            self.responders.insert(caller.connection, responder);
        }
    }

    pub(super) fn note_hung_up(&mut self, caller: Caller) {
        if self.responders.remove(&caller.connection).is_some() {
            self.inputs.push(Input::HungUp(caller));
        }
    }

    /// With no response, closes the connection.
    pub(in crate::live) fn respond(&mut self, connection: ConnectionId, response: Option<Box<HttpResponse>>) {
        if let (Some(responder), Some(response)) = (self.responders.remove(&connection), response) {
            // If its caller has just gone, nobody is left to tell.
            let _ = responder.send(*response);
        }
    }
}

/// Whatever goes wrong with the connection ends only this task.
async fn serve(socket: TcpStream, caller: Caller, device: SmolStr, shared: Arc<Shared>) {
    let _ = socket.set_nodelay(true);
    let answer = |request| {
        // In a task of its own, a request still counts if its caller hangs up as soon as it has sent it.
        let passing = shared.spawn(pass_on(request, caller, device.clone(), shared.clone()));
        async move {
            let HttpResponse { status, headers, body } = passing.await?.await.map_err(io::Error::other)?;
            let mut response = Response::builder().status(status);
            for (name, value) in headers {
                response = response.header(name.as_str(), value);
            }
            response.body(Full::<Bytes>::from(body)).map_err(io::Error::other)
        }
    };
    let mut server = http1::Builder::new();
    // The wall's date would show through the rig's clock.
    server.auto_date_header(false).max_header_size(LARGEST_HEAD);
    let _ = server.serve_connection(TokioIo::new(socket), hyper::service::service_fn(answer)).await;
    let _ = shared.notices.send(Notice::HungUp(caller)).await;
}

/// Reads the whole of a request and gives it to the engine. Returns where its answer will come.
async fn pass_on(
    request: Request<Incoming>,
    caller: Caller,
    device: SmolStr,
    shared: Arc<Shared>,
) -> oneshot::Receiver<HttpResponse> {
    let ((head, body), (responder, answer)) = (request.into_parts(), oneshot::channel());
    let body = match Limited::new(body, shared.limit).collect().await {
        Ok(body) => body.to_bytes(),
        Err(error) => {
            let _ = responder.send(HttpResponse::of(if error.is::<LengthLimitError>() { 413 } else { 400 }));
            return answer;
        }
    };
    // `Host` has the port, which differs from run to run.
    let headers = head.headers.iter().filter(|(name, _)| *name != header::HOST);
    let headers = headers.map(|(name, value)| (name.to_string(), String::from_utf8_lossy(value.as_bytes()).into()));
    let query = head.uri.query().unwrap_or_default().into();
    let details = HttpRequest { device, query, headers: headers.collect(), status: None };
    let request = Publication::of_request(HttpRequest::topic(head.method.as_str(), head.uri.path()), details, &body);
    let _ = shared.notices.send(Notice::Request(caller, Box::new(request), responder)).await;
    answer
}
