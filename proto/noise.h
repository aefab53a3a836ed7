/*
 * Noise_IK_25519_ChaChaPoly_SHA256 with empty payloads, from libsodium's primitives.
 *
 *   <- s
 *   ...
 *   -> e, es, s, ss
 *   <- e, ee, se
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#define NOISE_KEY 32
#define NOISE_TAG 16
#define NOISE_FIRST (2 * NOISE_KEY + 2 * NOISE_TAG)
#define NOISE_SECOND (NOISE_KEY + NOISE_TAG)

struct identity {
	uint8_t public[NOISE_KEY], secret[NOISE_KEY];
	uint8_t router[NOISE_KEY]; /* the key that it expects of the router, or zeroes for any */
};

struct noise {
	const struct identity *self;
	struct identity ephemeral;
	uint8_t remote[NOISE_KEY], remote_ephemeral[NOISE_KEY];
	uint8_t chain[NOISE_KEY], hash[NOISE_KEY], key[NOISE_KEY];
};

void identity_generate(struct identity *identity);

/* `responder` is the pinned key for the side that dials, and NULL for the side that answers. */
void noise_start(struct noise *noise, const char *prologue, const struct identity *self,
		 const uint8_t *responder);

/* Each returns false for a message or key that is not sound. */
bool noise_write_first(struct noise *noise, uint8_t message[static NOISE_FIRST]);
/* Leaves the initiator's public key in `noise->remote`. */
bool noise_read_first(struct noise *noise, const uint8_t message[static NOISE_FIRST]);
bool noise_write_second(struct noise *noise, uint8_t message[static NOISE_SECOND]);
bool noise_read_second(struct noise *noise, const uint8_t message[static NOISE_SECOND]);

/* Yields the key of each direction, and wipes the handshake. */
void noise_split(struct noise *noise, uint8_t from_initiator[static NOISE_KEY],
		 uint8_t from_responder[static NOISE_KEY]);
