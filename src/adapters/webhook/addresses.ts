/** Which addresses are on the public internet, after IANA's special-purpose address registries. */
import { BlockList, isIPv6 } from "node:net"

const specialV4 = [
  ["0.0.0.0", 8],
  ["10.0.0.0", 8],
  ["100.64.0.0", 10],
  ["127.0.0.0", 8],
  ["169.254.0.0", 16],
  ["172.16.0.0", 12],
  ["192.0.0.0", 24],
  ["192.0.2.0", 24],
  ["192.88.99.0", 24],
  ["192.168.0.0", 16],
  ["198.18.0.0", 15],
  ["198.51.100.0", 24],
  ["203.0.113.0", 24],
  ["224.0.0.0", 3]
] as const

/** Teredo and its neighbours, documentation, 6to4, documentation again. */
const specialV6 = [
  ["2001::", 23],
  ["2001:db8::", 32],
  ["2002::", 16],
  ["3fff::", 20]
] as const

const nat64 = "64:ff9b::"

// A BlockList takes an IPv4-mapped IPv6 address for the IPv4 address that it is.
const unicast = new BlockList()
unicast.addSubnet("0.0.0.0", 0)
unicast.addSubnet("2000::", 3, "ipv6")
unicast.addSubnet(nat64, 96, "ipv6")

const special = new BlockList()
for (const [network, bits] of specialV4) {
  special.addSubnet(network, bits)
  special.addSubnet(nat64 + network, 96 + bits, "ipv6")
}
for (const [network, bits] of specialV6) special.addSubnet(network, bits, "ipv6")

export const isPublicAddress = (address: string) => {
  const family = isIPv6(address) ? "ipv6" : "ipv4"
  return unicast.check(address, family) && !special.check(address, family)
}
