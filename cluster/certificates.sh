#!/usr/bin/env bash
# Makes a folder with an authority (ca.pem), and a certificate and key for the scheduler, the workers and the client.
#   cluster/certificates.sh tls
# Whoever holds one of the keys can run code on the cluster. The authority's key is not kept: to renew, make a new set.
set -euo pipefail
folder=${1:?usage: certificates.sh FOLDER}
days=${DAYS:-365}
new_key=(-newkey ec -pkeyopt ec_paramgen_curve:prime256v1 -nodes -config openssl.cnf)

umask 077
mkdir -- "$folder" # fails on one that exists, whose keys may be in use
cd -- "$folder"
trap 'rm -f ca.key request.csr openssl.cnf' EXIT
echo '*' >.gitignore
cat >openssl.cnf <<END
[req]
distinguished_name = name
[name]
[authority]
basicConstraints = critical, CA:true, pathlen:0
keyUsage = critical, keyCertSign
subjectKeyIdentifier = hash
[member]
basicConstraints = critical, CA:false
keyUsage = critical, digitalSignature
extendedKeyUsage = serverAuth, clientAuth
authorityKeyIdentifier = keyid
END

# openssl writes its progress to standard error.
quietly() { local said; said=$("$@" 2>&1) || { echo "$said" >&2; return 1; }; }

quietly openssl req -x509 "${new_key[@]}" -extensions authority -subj /CN=gpuxai-ca -days "$days" \
  -keyout ca.key -out ca.pem
for role in scheduler worker client; do
  quietly openssl req "${new_key[@]}" -subj "/CN=gpuxai-$role" -keyout "$role.key" -out request.csr
  quietly openssl x509 -req -in request.csr -CA ca.pem -CAkey ca.key -set_serial "0x$(openssl rand -hex 16)" \
    -extfile openssl.cnf -extensions member -days "$days" -out "$role.pem"
done
echo "Wrote $folder"
