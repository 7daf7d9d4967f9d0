// libmongoc starts itself before main. These keep it from work that would slow down every short run.

#include "mongo/start_up.h"

#include <sasl/sasl.h>

#include <cstdlib>
#include <mutex>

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

// It would load every SASL plug-in, though only Kerberos needs one.
extern "C" int skip_sasl_set_up(const sasl_callback_t* callbacks) __asm__("__wrap_sasl_client_init");
extern "C" int real_sasl_set_up(const sasl_callback_t* callbacks) __asm__("__real_sasl_client_init");
int skip_sasl_set_up(const sasl_callback_t* /*callbacks*/) { return SASL_OK; }

void viewtide::mongo::set_up_sasl() {
  static std::once_flag once;
  std::call_once(once, real_sasl_set_up, nullptr);
}
