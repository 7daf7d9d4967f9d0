// bin/viewtide of the portable archive. It is linked statically, and starts the real program with the loader
// and the libraries that lie beside it. So the host's glibc may be older than the one that it was built on.

#include <sys/auxv.h>
#include <unistd.h>

#include <cstdio>
#include <cstdlib>
#include <filesystem>
#include <string>
#include <vector>

int main(int count, char** words) try {
  namespace fs = std::filesystem;
  // NOLINTNEXTLINE(performance-no-int-to-ptr): the kernel's own way to give the path, also with no /proc
  const fs::path launcher = fs::canonical(reinterpret_cast<const char*>(getauxval(AT_EXECFN)));
  const fs::path root = launcher.parent_path().parent_path();

  // Debian's OpenSSL would look for the roots where Debian has them.
  for (const char* roots :
       {"/etc/ssl/certs/ca-certificates.crt", "/etc/pki/tls/certs/ca-bundle.crt", "/etc/ssl/ca-bundle.pem"}) {
    if (access(roots, R_OK) == 0) setenv("SSL_CERT_FILE", roots, /*replace=*/0);
  }

  // The loader has the program's name, since that is what `ps` and `pkill` go by.
  std::vector<std::string> start{
      root / "lib/viewtide",    "--library-path", "$ORIGIN/../lib", "--argv0", "viewtide",
      root / "libexec/viewtide"};
  std::vector<char*> command;
  command.reserve(start.size() + count);
  for (std::string& word : start) command.push_back(word.data());
  command.insert(command.end(), words + 1, words + count + 1);
  execv(command.front(), command.data());

  std::fprintf(stderr, "viewtide: cannot start %s. Keep bin/viewtide in its folder, and link to it\n",
               command.front());
  return 1;
} catch (const std::exception& error) {
  std::fprintf(stderr, "viewtide: %s\n", error.what());
  return 1;
}
