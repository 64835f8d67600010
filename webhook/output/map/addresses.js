"use strict";
// An address is a BigInt. IPv6 lies above all of IPv4, so that spans of the two never meet.
const V6 = 1n << 128n;

function parseAddress(text) {
  if (/^\d{1,3}(\.\d{1,3}){3}$/.test(text)) {
    const octets = text.split(".").map(BigInt);
    return octets.every((each) => each < 256n) ? octets.reduce((sum, each) => (sum << 8n) + each) : null;
  }
  if (!text.includes(":") || !/^[\da-f:.]+$/i.test(text) || !URL.canParse(`http://[${text}]`)) return null;
  const [head, tail = []] = new URL(`http://[${text}]`).hostname.slice(1, -1).split("::").map((part) => part.split(":").filter(Boolean));
  const groups = [...head, ...Array(8 - head.length - tail.length).fill("0"), ...tail];
  return V6 + groups.reduce((sum, each) => (sum << 16n) + BigInt(`0x${each}`), 0n);
}

function formatAddress(value) {
  if (value < V6) return [24n, 16n, 8n, 0n].map((shift) => (value >> shift) & 255n).join(".");
  const groups = (value - V6).toString(16).padStart(32, "0").match(/.{4}/g);
  return new URL(`http://[${groups.join(":")}]`).hostname.slice(1, -1);
}

// An address, a CIDR or FIRST-LAST, as [first, last]; or null.
function parseSpan(text) {
  const [, start, sign, end] = text.match(/^([^/-]*)([/-]?)(.*)$/s);
  const first = parseAddress(start);
  if (first === null || !sign) return first === null ? null : [first, first];
  if (sign === "-") return parseAddress(end) === null ? null : [first, parseAddress(end)];
  const bits = /^\d+$/.test(end) ? (first < V6 ? 32n : 128n) - BigInt(end) : -1n;
  return bits < 0n ? null : [(first >> bits) << bits, first | ((1n << bits) - 1n)];
}

const amount = (number) => (number < 1e10 ? number.toLocaleString("en") : Number(number).toExponential(1).replace("+", ""));
const counted = (number, noun) => `${amount(number)} ${noun}${Number(number) === 1 ? "" : noun.endsWith("s") ? "es" : "s"}`;
