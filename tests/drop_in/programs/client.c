// A program, or a plug-in, that was linked with a roctx library.
void roctxMarkA(const char *message);
int roctxRangePushA(const char *message);
int roctxRangePop(void);

int main(void) {
    roctxRangePushA("range");
    roctxMarkA("mark");
    return roctxRangePop();
}
