/* A second unit for folded.c, with the twin of its hash_order, and a call into it. */
extern volatile long output, rounds;

long checksum_password(long count);

long hash_token(long count)
{
    volatile long sum = 0;
    for (long index = 0; index < count; index++)
        sum += index;
    return sum;
}

void sign_up(void)
{
#ifndef LOCAL
    output = checksum_password(rounds) + 3;
#endif
}
