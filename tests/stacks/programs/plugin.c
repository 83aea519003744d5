// Built twice, with another NAME and FRAME_BYTES: two libraries of one size, for the same addresses.
int launch(int);

int NAME(int number) {
    volatile char frame[FRAME_BYTES];
    frame[0] = 0;
    return launch(number) + frame[0];
}
