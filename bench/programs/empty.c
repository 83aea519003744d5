/* The least that a roctx library can cost. */
int roctxRangePushA(const char *message)
{
    (void)message;
    return 0;
}

int roctxRangePop(void)
{
    return 0;
}
