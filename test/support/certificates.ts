import { execFileSync } from "node:child_process"

/** A new key and a certificate for this machine, in PEM. The certificate is its own authority. */
export const selfSigned = (hosts = "DNS:localhost,IP:127.0.0.1", subject = "localhost") => {
  const request = `req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 1 -keyout - -subj /CN=${subject}`
  const names = ["-addext", `subjectAltName=${hosts}`]
  const pem = execFileSync("openssl", [...request.split(" "), ...names], { encoding: "utf8", stdio: "pipe" })
  const [key, cert] = pem.split(/(?=-----BEGIN CERTIFICATE)/)
  return { key, cert }
}
