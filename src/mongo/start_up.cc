// libmongoc starts itself before main. These keep it from work that would slow down every short run.

#include <cstdlib>

namespace {

// It would keep counters in a file under /dev/shm, which a process that is killed leaves behind.
[[gnu::constructor(101)]] void keep_counters_in_memory() {
  setenv("MONGOC_DISABLE_SHM", "1", /*overwrite=*/0);
}

}  // namespace

// It would load every cipher just to see that it can. OpenSSL sets itself up when it is first used. The
// linker sends the call here.
extern "C" void skip_openssl_set_up() __asm__("__wrap__mongoc_openssl_init");
void skip_openssl_set_up() {}
