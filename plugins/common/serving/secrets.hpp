// Tokens, keys and certificates, which come in files so that no list of processes shows them.
#pragma once

#include <string>

namespace tenon::serving {

/// The whole of a file in PEM format.
std::string read_pem(const std::string& path);

/// The value of the header "authorization" for the token that is the file's one word.
std::string read_authorization(const std::string& path);

}  // namespace tenon::serving
