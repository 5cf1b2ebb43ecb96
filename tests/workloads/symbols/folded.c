/* Functions with identical code, for a linker or GCC to fold. Only those of passwords run.
 * With -DLOCAL=static, GCC gives them one address, and otherwise it makes one a jump. */
#include "../workload.h"

#ifndef LOCAL
#define LOCAL
#endif

#define CHECKSUM \
    long sum = 0; \
    for (long index = 0; index < count; index++) \
        sum = sum * 31 + input; \
    if (sum == 77) \
        puts("77"); \
    for (long index = 0; index < count; index++) \
        sum = sum * 33 + input * input; \
    if (sum == 78) \
        puts("78"); \
    return sum

volatile long input, output, rounds = 20000;

LOCAL long checksum_invoice(long count)
{
    CHECKSUM;
}

LOCAL long checksum_password(long count)
{
    CHECKSUM;
}

LOCAL long checksum_receipt(long count)
{
    CHECKSUM;
}

#define APART __attribute__((noinline, used))

/* These become identical only once their callees are folded. */
APART long verify_invoice(long count)
{
    return checksum_invoice(count) + checksum_invoice(count + 1);
}

APART long verify_password(long count)
{
    return checksum_password(count) + checksum_password(count + 1);
}

APART void login(void)
{
    output = checksum_password(rounds) + checksum_password(rounds);
}

APART void bill(void)
{
    output = checksum_invoice(rounds) * checksum_receipt(rounds) - checksum_receipt(rounds + 1);
}

APART void relogin(void)
{
    output = verify_password(rounds);
}

APART long mix(long count)
{
    long sum = 0;
    for (long index = 0; index < count; index++)
        sum = sum * 7 + input;
    return sum;
}

/* Other names of that function, which are no functions themselves. */
extern __typeof__(mix) blend_thoroughly __attribute__((alias("mix")));
extern __typeof__(mix) stir_gently __attribute__((weak, alias("mix")));

/* In folded_other.c. */
long hash_token(long count);
void sign_up(void);

APART long hash_order(long count)
{
    volatile long sum = 0;
    for (long index = 0; index < count; index++)
        sum += index;
    return sum;
}

long (*volatile hook)(long) = hash_token;

APART void dispatch(void)
{
    output = hook(4 * rounds) + 1;
}

APART void authorize(void)
{
    output = hash_token(4 * rounds) + 2;
}

int main(void)
{
    for (workload_ready();;) {
        login();
        relogin();
        dispatch();
        authorize();
        sign_up();
        output = mix(4 * rounds);
    }
}
