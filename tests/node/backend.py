"""Stands in for the pods whose addresses are its arguments. Each answers with its own address and the client's."""

import asyncio
import sys

import uvloop

PORT = 8080


class Answer(asyncio.Protocol, asyncio.DatagramProtocol):
    def connection_made(self, transport):
        self.transport, self.address = transport, transport.get_extra_info("sockname")[0]

    def data_received(self, _):
        self.transport.write(f"{self.address} {self.transport.get_extra_info('peername')[0]}".encode())

    def datagram_received(self, _, client):
        self.transport.sendto(f"{self.address} {client[0]}".encode(), client)


async def serve(addresses):
    loop = asyncio.get_running_loop()
    for address in addresses:
        await loop.create_datagram_endpoint(Answer, (address, PORT))
    server = await loop.create_server(Answer, addresses, PORT, backlog=1024)
    print("listening", flush=True)
    await server.serve_forever()


if __name__ == "__main__":
    uvloop.run(serve(sys.argv[1:]))
