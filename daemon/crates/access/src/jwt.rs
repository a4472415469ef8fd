//! Checking the signatures of JSON Web Tokens with ring, which jsonwebtoken has no provider for.

use jsonwebtoken::crypto::{CryptoProvider, JwtVerifier, KeyUtils};
use jsonwebtoken::errors::{ErrorKind, Result};
use jsonwebtoken::{Algorithm, DecodingKey, DecodingKeyKind, signature};
use ring::hmac;
use ring::signature::{self as schemes, RsaPublicKeyComponents, UnparsedPublicKey};

static RING: CryptoProvider = CryptoProvider {
    signer_factory: |_, _| Err(ErrorKind::InvalidAlgorithm.into()),
    verifier_factory: verifier,
    // These make JWKs from private keys, which hermesd never does.
    key_utils: KeyUtils::new_unimplemented(),
};

/// Call it before `jsonwebtoken::decode`.
pub(crate) fn install() {
    // An error only means that it was installed before.
    let _ = RING.install_default();
}

struct Verifier(Algorithm, DecodingKey);

/// The check of the family keeps a public key from being used as a shared secret.
fn verifier(algorithm: &Algorithm, key: &DecodingKey) -> Result<Box<dyn JwtVerifier>> {
    if !key.family().algorithms().contains(algorithm) {
        return Err(ErrorKind::InvalidAlgorithm.into());
    }
    Ok(Box::new(Verifier(*algorithm, key.clone())))
}

impl Verifier {
    fn is_valid(&self, message: &[u8], signature: &[u8]) -> bool {
        match self.1.kind() {
            DecodingKeyKind::RsaModulusExponent { n, e } => {
                let scheme = match self.0 {
                    Algorithm::RS256 => &schemes::RSA_PKCS1_2048_8192_SHA256,
                    Algorithm::RS384 => &schemes::RSA_PKCS1_2048_8192_SHA384,
                    Algorithm::RS512 => &schemes::RSA_PKCS1_2048_8192_SHA512,
                    Algorithm::PS256 => &schemes::RSA_PSS_2048_8192_SHA256,
                    Algorithm::PS384 => &schemes::RSA_PSS_2048_8192_SHA384,
                    Algorithm::PS512 => &schemes::RSA_PSS_2048_8192_SHA512,
                    _ => return false,
                };
                // Some providers put a zero before the modulus, which ring refuses.
                let key =
                    RsaPublicKeyComponents { n: n.strip_prefix(&[0]).unwrap_or(n), e: &e[..] };
                key.verify(scheme, message, signature).is_ok()
            }
            DecodingKeyKind::SecretOrDer(key) => {
                let scheme: &dyn schemes::VerificationAlgorithm = match self.0 {
                    Algorithm::HS256 => {
                        let key = hmac::Key::new(hmac::HMAC_SHA256, key);
                        return hmac::verify(&key, message, signature).is_ok();
                    }
                    Algorithm::ES256 => &schemes::ECDSA_P256_SHA256_FIXED,
                    Algorithm::ES384 => &schemes::ECDSA_P384_SHA384_FIXED,
                    Algorithm::EdDSA => &schemes::ED25519,
                    _ => return false,
                };
                UnparsedPublicKey::new(scheme, key).verify(message, signature).is_ok()
            }
        }
    }
}

impl signature::Verifier<Vec<u8>> for Verifier {
    fn verify(
        &self,
        message: &[u8],
        signature: &Vec<u8>,
    ) -> std::result::Result<(), signature::Error> {
        self.is_valid(message, signature).then_some(()).ok_or_else(signature::Error::new)
    }
}

impl JwtVerifier for Verifier {
    fn algorithm(&self) -> Algorithm {
        self.0
    }
}
