# Builds time_hexl.cpp on SEAL and Intel HEXL, which compare.py has built.
cmake_minimum_required(VERSION 3.13)
project(time_hexl CXX)

find_package(SEAL REQUIRED)
add_executable(time_hexl time_hexl.cpp)
target_link_libraries(time_hexl SEAL::seal)
install(TARGETS time_hexl)
