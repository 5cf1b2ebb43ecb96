/* Runs algorithms of OpenSSL's libcrypto. Usage: ciphers once|repeat NAME...
 *
 * With `once` it is to be single-stepped, apart from warm_up. A NAME is that of a cipher, which
 * encrypts and decrypts, or of a digest, or one of the key exchanges and signatures below. */
#include <openssl/bn.h>
#include <openssl/ec.h>
#include <openssl/evp.h>

#include "../workload.h"

enum {
    BYTES = 1200, /* enough for each widest loop, and for a remainder */
    MAX_JOBS = 16,
    MODULUS_BYTES = 128,
    EXPONENT_BYTES = 40, /* the least for which OpenSSL uses its code for long exponents */
};

static unsigned char input[BYTES], output[2 * BYTES];

struct job {
    void (*run)(const struct job *job);
    EVP_CIPHER_CTX *ciphers[2];
    EVP_MD_CTX *digest;
    EVP_PKEY_CTX *exchange;
    EC_GROUP *curve;
    EC_POINT *point;
    BN_CTX *pool;
    BN_MONT_CTX *montgomery;
    BIGNUM *base, *exponent, *modulus, *result;
};

static FRAME void run_cipher(const struct job *job)
{
    int size;
    for (int way = 0; way < 2; way++)
        CHECK(EVP_CipherUpdate(job->ciphers[way], output, &size, input, BYTES));
}

static FRAME void run_digest(const struct job *job)
{
    CHECK(EVP_DigestUpdate(job->digest, input, BYTES));
}

static FRAME void run_rsa(const struct job *job)
{
    CHECK(BN_mod_exp_mont_consttime(job->result, job->base, job->exponent, job->modulus, job->pool,
                                    job->montgomery));
}

static FRAME void run_p256(const struct job *job)
{
    CHECK(EC_POINT_mul(job->curve, job->point, job->exponent, EC_GROUP_get0_generator(job->curve),
                       job->exponent, job->pool));
}

static FRAME void run_x25519(const struct job *job)
{
    size_t size = sizeof(output);
    CHECK(EVP_PKEY_derive(job->exchange, output, &size));
}

static struct job prepare(const char *name)
{
    struct job job = {.pool = BN_CTX_new(), .result = BN_new()};
    if (!strcmp(name, "rsa")) {
        job.run = run_rsa;
        job.base = BN_bin2bn(input, MODULUS_BYTES - 1, NULL);
        job.exponent = BN_bin2bn(input, EXPONENT_BYTES, NULL);
        job.modulus = BN_bin2bn(input, MODULUS_BYTES, NULL);
        job.montgomery = BN_MONT_CTX_new();
        CHECK(BN_MONT_CTX_set(job.montgomery, job.modulus, job.pool));
    } else if (!strcmp(name, "p256")) {
        job.run = run_p256;
        job.curve = EC_GROUP_new_by_curve_name(NID_X9_62_prime256v1);
        job.point = EC_POINT_new(job.curve);
        job.exponent = BN_bin2bn(input, 31, NULL);
    } else if (!strcmp(name, "x25519")) {
        job.run = run_x25519;
        EVP_PKEY *key = EVP_PKEY_new_raw_private_key(EVP_PKEY_X25519, NULL, input, 32);
        job.exchange = EVP_PKEY_CTX_new(key, NULL);
        CHECK(EVP_PKEY_derive_init(job.exchange) && EVP_PKEY_derive_set_peer(job.exchange, key));
    } else if (EVP_get_digestbyname(name)) {
        job.run = run_digest;
        job.digest = EVP_MD_CTX_new();
        CHECK(EVP_DigestInit(job.digest, EVP_get_digestbyname(name)));
    } else {
        job.run = run_cipher;
        for (int way = 0; way < 2; way++) {
            job.ciphers[way] = EVP_CIPHER_CTX_new();
            CHECK(EVP_CipherInit(job.ciphers[way], EVP_get_cipherbyname(name), input, input, way));
        }
    }
    return job;
}

static FRAME void warm_up(struct job *jobs, int count, char **names)
{
    for (size_t index = 0; index < BYTES; index++)
        input[index] = (unsigned char)(0x81 | index * 2);
    for (int index = 0; index < count; index++) {
        jobs[index] = prepare(names[index]);
        jobs[index].run(&jobs[index]);
    }
}

int main(int count, char **arguments)
{
    static struct job jobs[MAX_JOBS];
    CHECK(count > 2 && count - 2 <= MAX_JOBS);
    warm_up(jobs, count - 2, arguments + 2);
    bool repeats = arguments[1][0] == 'r';
    if (repeats)
        workload_ready();
    do { /* NOLINT(bugprone-infinite-loop) */
        for (int index = 0; index < count - 2; index++)
            jobs[index].run(&jobs[index]);
    } while (repeats);
    _exit(0);
}
