//! The copy's bucket in S3.

use aws_config::SdkConfig;
use aws_sdk_s3::Client;
use aws_sdk_s3::config::{Builder, RequestChecksumCalculation, ResponseChecksumValidation};
use aws_sdk_s3::types::{Delete, ObjectIdentifier};
use bytes::Bytes;
use futures::{Stream, stream};

use super::Fault;

/// A response is held whole, so a large object is read in pieces of this size.
const CHUNK_BYTES: u64 = 4 << 20;
const MOST_KEYS_TO_DELETE: usize = 1000;

pub struct Bucket {
    client: Client,
    pub name: String,
}

pub struct Object {
    pub key: String,
    pub bytes: u64,
}

impl Bucket {
    pub fn new(aws: &SdkConfig, name: &str) -> Self {
        // The signature already covers each body, and a trailing checksum would need a streamed one.
        let config = Builder::from(aws)
            .request_checksum_calculation(RequestChecksumCalculation::WhenRequired)
            .response_checksum_validation(ResponseChecksumValidation::WhenRequired);
        Self {
            client: Client::from_conf(config.build()),
            name: name.into(),
        }
    }

    pub fn url(&self, key: &str) -> String {
        format!("s3://{}/{key}", self.name)
    }

    /// An object's body and its entity tag, if it exists.
    pub async fn get(&self, key: &str) -> Result<Option<(Bytes, String)>, Fault> {
        let request = self.client.get_object().bucket(&self.name).key(key);
        let output = match Box::pin(request.send()).await {
            Err(error)
                if error
                    .as_service_error()
                    .is_some_and(|error| error.is_no_such_key()) =>
            {
                return Ok(None);
            }
            outcome => outcome.map_err(Fault::doing("S3 GetObject"))?,
        };
        let body = output.body.collect().await.map_err(Fault::of)?;
        Ok(Some((body.into_bytes(), output.e_tag.unwrap_or_default())))
    }

    /// All of an object that is not empty, piece by piece.
    pub fn chunks<'a>(&'a self, key: &'a str) -> impl Stream<Item = Result<Bytes, Fault>> + 'a {
        stream::try_unfold((0, u64::MAX), move |(start, size)| async move {
            if start == size {
                return Ok(None);
            }
            let (chunk, size) = self.chunk(key, start).await?;
            let next = start + chunk.len() as u64;
            Ok(Some((chunk, (next, size))))
        })
    }

    /// The piece that begins at `start`, and the size of the whole.
    async fn chunk(&self, key: &str, start: u64) -> Result<(Bytes, u64), Fault> {
        let request = self.client.get_object().bucket(&self.name).key(key);
        let request = request.range(format!("bytes={start}-{}", start + CHUNK_BYTES - 1));
        let output = Box::pin(request.send())
            .await
            .map_err(Fault::doing("S3 GetObject"))?;
        let size = output
            .content_range()
            .and_then(|range| range.rsplit('/').next()?.parse::<u64>().ok());
        let chunk = output.body.collect().await.map_err(Fault::of)?.into_bytes();
        match size {
            Some(size) if size > start && chunk.len() as u64 == CHUNK_BYTES.min(size - start) => {
                Ok((chunk, size))
            }
            _ => Err(Fault(format!(
                "S3 gave another part of {key} than was asked for."
            ))),
        }
    }

    pub async fn put(&self, key: &str, body: Vec<u8>) -> Result<(), Fault> {
        let request = self.client.put_object().bucket(&self.name).key(key);
        Box::pin(request.body(body.into()).send())
            .await
            .map_err(Fault::doing("S3 PutObject"))?;
        Ok(())
    }

    /// Writes an object only if it still has this entity tag or, with none, does not exist. Gives its new tag.
    pub async fn replace(
        &self,
        key: &str,
        body: Vec<u8>,
        tag: Option<&str>,
    ) -> Result<String, Fault> {
        let request = self.client.put_object().bucket(&self.name).key(key);
        let request = match tag {
            Some(tag) => request.if_match(tag),
            None => request.if_none_match("*"),
        };
        let output = Box::pin(request.body(body.into()).send())
            .await
            .map_err(Fault::doing("S3 PutObject"))?;
        Ok(output.e_tag.unwrap_or_default())
    }

    /// In the order of their keys.
    pub async fn list(&self, prefix: &str) -> Result<Vec<Object>, Fault> {
        let request = self
            .client
            .list_objects_v2()
            .bucket(&self.name)
            .prefix(prefix);
        let mut pages = request.into_paginator().send();
        let mut objects = Vec::new();
        while let Some(page) = pages
            .try_next()
            .await
            .map_err(Fault::doing("S3 ListObjectsV2"))?
        {
            objects.extend(page.contents().iter().map(|object| Object {
                key: object.key().unwrap_or_default().into(),
                bytes: object.size().unwrap_or(0).unsigned_abs(),
            }));
        }
        Ok(objects)
    }

    pub async fn delete(&self, keys: &[String]) -> Result<(), Fault> {
        for keys in keys.chunks(MOST_KEYS_TO_DELETE) {
            let mut objects = Delete::builder().quiet(true);
            for key in keys {
                objects = objects.objects(
                    ObjectIdentifier::builder()
                        .key(key)
                        .build()
                        .map_err(Fault::of)?,
                );
            }
            let request = self.client.delete_objects().bucket(&self.name);
            let request = request.delete(objects.build().map_err(Fault::of)?);
            let output = Box::pin(request.send())
                .await
                .map_err(Fault::doing("S3 DeleteObjects"))?;
            if let Some(error) = output.errors().first() {
                return Err(Fault(format!("S3 DeleteObjects: {error:?}")));
            }
        }
        Ok(())
    }
}
