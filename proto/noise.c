#include "proto/noise.h"

#include <sodium.h>
#include <string.h>

/* Exactly as long as a hash, so it is the first hash as it stands. */
static const char protocol[] = "Noise_IK_25519_ChaChaPoly_SHA256";
/* In this pattern every key encrypts one thing. */
static const uint8_t first_nonce[crypto_aead_chacha20poly1305_IETF_NPUBBYTES];

void identity_generate(struct identity *identity)
{
	memset(identity->router, 0, sizeof identity->router);
	crypto_box_keypair(identity->public, identity->secret);
}

static void mix_hash(struct noise *noise, const void *data, size_t len)
{
	crypto_hash_sha256_state state;

	crypto_hash_sha256_init(&state);
	crypto_hash_sha256_update(&state, noise->hash, NOISE_KEY);
	crypto_hash_sha256_update(&state, data, len);
	crypto_hash_sha256_final(&state, noise->hash);
}

static void hkdf(const uint8_t chain[static NOISE_KEY], const uint8_t *input, size_t len,
		 uint8_t first[static NOISE_KEY], uint8_t second[static NOISE_KEY])
{
	uint8_t key[NOISE_KEY], block[NOISE_KEY + 1] = { 1 };

	crypto_auth_hmacsha256(key, input, len, chain);
	crypto_auth_hmacsha256(first, block, 1, key);
	memcpy(block, first, NOISE_KEY);
	block[NOISE_KEY] = 2;
	crypto_auth_hmacsha256(second, block, sizeof block, key);
	sodium_memzero(key, sizeof key);
	sodium_memzero(block, sizeof block);
}

/* Fails for a public key of small order. */
static bool mix_dh(struct noise *noise, const struct identity *ours,
		   const uint8_t theirs[static NOISE_KEY])
{
	uint8_t shared[NOISE_KEY];

	if (crypto_scalarmult(shared, ours->secret, theirs) != 0)
		return false;
	hkdf(noise->chain, shared, sizeof shared, noise->chain, noise->key);
	sodium_memzero(shared, sizeof shared);
	return true;
}

static void encrypt_and_hash(struct noise *noise, uint8_t *sealed, const uint8_t *plain, size_t len)
{
	crypto_aead_chacha20poly1305_ietf_encrypt(sealed, NULL, plain, len, noise->hash, NOISE_KEY,
						  NULL, first_nonce, noise->key);
	mix_hash(noise, sealed, len + NOISE_TAG);
}

static bool decrypt_and_hash(struct noise *noise, uint8_t *plain, size_t len, const uint8_t *sealed)
{
	if (crypto_aead_chacha20poly1305_ietf_decrypt(plain, NULL, NULL, sealed, len + NOISE_TAG,
						      noise->hash, NOISE_KEY, first_nonce,
						      noise->key) != 0)
		return false;
	mix_hash(noise, sealed, len + NOISE_TAG);
	return true;
}

static void write_ephemeral(struct noise *noise, uint8_t message[static NOISE_KEY])
{
	memcpy(message, noise->ephemeral.public, NOISE_KEY);
	mix_hash(noise, message, NOISE_KEY);
}

static void read_ephemeral(struct noise *noise, const uint8_t message[static NOISE_KEY])
{
	memcpy(noise->remote_ephemeral, message, NOISE_KEY);
	mix_hash(noise, message, NOISE_KEY);
}

void noise_start(struct noise *noise, const char *prologue, const struct identity *self,
		 const uint8_t *responder)
{
	*noise = (struct noise){ .self = self };
	identity_generate(&noise->ephemeral);
	memcpy(noise->hash, protocol, NOISE_KEY);
	memcpy(noise->chain, protocol, NOISE_KEY);
	mix_hash(noise, prologue, strlen(prologue));
	mix_hash(noise, responder ?: self->public, NOISE_KEY);
	if (responder)
		memcpy(noise->remote, responder, NOISE_KEY);
}

bool noise_write_first(struct noise *noise, uint8_t message[static NOISE_FIRST])
{
	write_ephemeral(noise, message);
	if (!mix_dh(noise, &noise->ephemeral, noise->remote))
		return false;
	encrypt_and_hash(noise, message + NOISE_KEY, noise->self->public, NOISE_KEY);
	if (!mix_dh(noise, noise->self, noise->remote))
		return false;
	encrypt_and_hash(noise, message + NOISE_FIRST - NOISE_TAG, message, 0);
	return true;
}

bool noise_read_first(struct noise *noise, const uint8_t message[static NOISE_FIRST])
{
	uint8_t payload[1];

	read_ephemeral(noise, message);
	return mix_dh(noise, noise->self, noise->remote_ephemeral) &&
	       decrypt_and_hash(noise, noise->remote, NOISE_KEY, message + NOISE_KEY) &&
	       mix_dh(noise, noise->self, noise->remote) &&
	       decrypt_and_hash(noise, payload, 0, message + NOISE_FIRST - NOISE_TAG);
}

bool noise_write_second(struct noise *noise, uint8_t message[static NOISE_SECOND])
{
	write_ephemeral(noise, message);
	if (!mix_dh(noise, &noise->ephemeral, noise->remote_ephemeral) ||
	    !mix_dh(noise, &noise->ephemeral, noise->remote))
		return false;
	encrypt_and_hash(noise, message + NOISE_KEY, message, 0);
	return true;
}

bool noise_read_second(struct noise *noise, const uint8_t message[static NOISE_SECOND])
{
	uint8_t payload[1];

	read_ephemeral(noise, message);
	return mix_dh(noise, &noise->ephemeral, noise->remote_ephemeral) &&
	       mix_dh(noise, noise->self, noise->remote_ephemeral) &&
	       decrypt_and_hash(noise, payload, 0, message + NOISE_KEY);
}

void noise_split(struct noise *noise, uint8_t from_initiator[static NOISE_KEY],
		 uint8_t from_responder[static NOISE_KEY])
{
	hkdf(noise->chain, noise->hash, 0, from_initiator, from_responder);
	sodium_memzero(noise, sizeof *noise);
}
