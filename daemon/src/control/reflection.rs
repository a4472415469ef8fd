//! gRPC reflection. Decoding the descriptors costs more than all the rest of start-up, so it waits
//! for the first caller.

use std::convert::Infallible;
use std::future::{Ready, ready};
use std::sync::{Arc, OnceLock};
use std::task::{Context, Poll};

use futures_util::future::Either;
use hermes_proto::DESCRIPTORS;
use http::{Request, Response};
use tonic::Status;
use tonic::body::Body;
use tonic::server::NamedService;
use tonic::service::Routes;
use tonic_reflection::server::{Builder, Error};
use tower::util::Oneshot;
use tower::{Service, ServiceExt};

pub fn add_to(routes: Routes) -> Routes {
    routes
        .add_service(Deferred::new(|| builder().build_v1()))
        .add_service(Deferred::new(|| builder().build_v1alpha()))
}

fn builder() -> Builder<'static> {
    Builder::configure()
        .register_encoded_file_descriptor_set(DESCRIPTORS)
        .register_encoded_file_descriptor_set(tonic_health::pb::FILE_DESCRIPTOR_SET)
}

#[derive(Clone)]
struct Deferred<S> {
    build: fn() -> Result<S, Error>,
    built: Arc<OnceLock<Result<S, Error>>>,
}

impl<S> Deferred<S> {
    fn new(build: fn() -> Result<S, Error>) -> Self {
        Self { build, built: Arc::default() }
    }
}

impl<S: NamedService> NamedService for Deferred<S> {
    const NAME: &'static str = S::NAME;
}

impl<S> Service<Request<Body>> for Deferred<S>
where
    S: Service<Request<Body>, Response = Response<Body>, Error = Infallible> + Clone,
{
    type Response = Response<Body>;
    type Error = Infallible;
    type Future = Either<Oneshot<S, Request<Body>>, Ready<Result<Response<Body>, Infallible>>>;

    fn poll_ready(&mut self, _: &mut Context<'_>) -> Poll<Result<(), Infallible>> {
        Poll::Ready(Ok(()))
    }

    fn call(&mut self, request: Request<Body>) -> Self::Future {
        match self.built.get_or_init(self.build) {
            Ok(service) => Either::Left(service.clone().oneshot(request)),
            Err(error) => Either::Right(ready(Ok(Status::internal(error.to_string()).into_http()))),
        }
    }
}
